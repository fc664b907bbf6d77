import java.io.File;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hdfs.MiniDFSCluster;

/** Runs HDFS on loopback in the given folder, prints its HTTP port, and ends when its standard input does. */
public class Hdfs {
  public static void main(String[] args) throws Exception {
    Configuration conf = new Configuration();
    conf.setLong("dfs.blocksize", 4 << 20);
    conf.setInt("dfs.replication", 1);
    MiniDFSCluster cluster = new MiniDFSCluster.Builder(conf, new File(args[0])).numDataNodes(2).build();
    cluster.waitActive();
    System.out.println("port " + cluster.getNameNode().getHttpAddress().getPort());
    System.in.read();
    Runtime.getRuntime().halt(0);
  }
}
